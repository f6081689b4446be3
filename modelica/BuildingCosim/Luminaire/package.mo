within BuildingCosim;
package Luminaire "A daylit room with dimmable LED lighting"
end Luminaire;
