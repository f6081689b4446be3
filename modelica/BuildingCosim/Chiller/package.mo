within BuildingCosim;
package Chiller "A water-cooled chiller plant and the building that it serves"
end Chiller;
