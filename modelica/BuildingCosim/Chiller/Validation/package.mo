within BuildingCosim.Chiller;
package Validation "Models that check the chiller plant's components"
end Validation;
