within BuildingCosim;
package Luminaire "A daylit room with dimmable LED lighting"
  annotation(Documentation(info = "<html><p>Use Low or High. Interface lists their signals and parameters. Needs Thermal.</p></html>"));
end Luminaire;
