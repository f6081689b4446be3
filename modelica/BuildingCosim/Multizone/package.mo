within BuildingCosim;
package Multizone "A single-storey office with variable air volume, at three fidelities"
  annotation(Documentation(info = "<html><p>Use Low, Medium or High. Interface lists their signals, FloorPlan and Building their parameters.
Needs Thermal.</p></html>"));
end Multizone;
