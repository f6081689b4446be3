within BuildingCosim.Luminaire;
package Validation "Models that check the luminaire plant's components"
end Validation;
