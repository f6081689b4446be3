within BuildingCosim.Multizone;
package Validation "Published test rooms, built from the components of the high-fidelity office"
  annotation(Documentation(info = "<html><p>Rooms holds the cases of ASHRAE 140 and VDI 6007 in one model.</p></html>"));
end Validation;
