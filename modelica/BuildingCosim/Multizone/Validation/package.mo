within BuildingCosim.Multizone;
package Validation "Published test rooms, built from the components of the high-fidelity office"
end Validation;
