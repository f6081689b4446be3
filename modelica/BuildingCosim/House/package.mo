within BuildingCosim;
package House "A dwelling with a staged heat pump, cheap enough to run by the thousand"
  annotation(Documentation(info = "<html><p>Use Low, the only fidelity. Needs Thermal.</p></html>"));
end House;
