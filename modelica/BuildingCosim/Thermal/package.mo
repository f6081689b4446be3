within BuildingCosim;
package Thermal "Heat storage and heat transfer in buildings; temperatures are in kelvin"
end Thermal;
