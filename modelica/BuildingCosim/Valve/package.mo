within BuildingCosim;
package Valve "A control valve that feeds a heating or cooling coil"
  annotation(Documentation(info = "<html><p>Use Low or High. Interface lists their signals and parameters. Needs Thermal and Fluid.</p></html>"));
end Valve;
