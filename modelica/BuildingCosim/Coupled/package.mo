within BuildingCosim;
package Coupled "The plants joined in one model, against which their co-simulation is checked"
end Coupled;
