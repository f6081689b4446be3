within BuildingCosim;
package House "A dwelling with a staged heat pump, cheap enough to run by the thousand"
  import BuildingCosim.Thermal.zero_celsius;
  import BuildingCosim.Thermal.fraction;
end House;
