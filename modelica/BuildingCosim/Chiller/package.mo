within BuildingCosim;
package Chiller "A water-cooled chiller plant and the building that it serves"
  annotation(Documentation(info = "<html><p>Use Low or High. Interface lists their signals and parameters. Needs Thermal and Fluid.</p></html>"));
end Chiller;
