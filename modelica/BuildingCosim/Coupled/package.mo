within BuildingCosim;
package Coupled "The plants joined in one model, against which their co-simulation is checked"
  annotation(Documentation(info = "<html><p>Office has no communication step, so it shows the error of one. Needs every package but House.</p></html>"));
end Coupled;
