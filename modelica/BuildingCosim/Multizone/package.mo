within BuildingCosim;
package Multizone "A single-storey office with variable air volume, at three fidelities"
  import BuildingCosim.Thermal;
  import BuildingCosim.Thermal.zero_celsius;
  import BuildingCosim.Thermal.air_density;
  import BuildingCosim.Thermal.air_specific_heat;
end Multizone;
