within BuildingCosim.Valve;
package Validation "Models that check the valve plant's components"
end Validation;
