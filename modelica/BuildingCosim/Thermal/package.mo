within BuildingCosim;
package Thermal "Heat storage and heat transfer in buildings; temperatures are in kelvin"
  annotation(Documentation(info = "<html><p>Parts meet at a HeatPort, where heat flow counts into the part. Needs no other package.</p></html>"));
end Thermal;
