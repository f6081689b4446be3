within BuildingCosim.Valve;
partial model PartialCoil "A dry water-to-air coil, sized from its design point, whose film conductances follow the flows"
  parameter Real m_water_nominal(unit = "kg/s") "Water flow at the design point";
  parameter Real m_air_nominal(unit = "kg/s") "Air flow at the design point";
  parameter Real effectiveness(unit = "1") "Change in air temperature over the inlet difference, at the design point";
  parameter Real UA_nominal(unit = "W/K") "Conductance at the design point";
  constant Real film_ratio(unit = "1") = 2 / 3 "Air-side over water-side conductance at the design point";
  final parameter Real C_air_nominal(unit = "W/K") = m_air_nominal * cp_coil_air;
  final parameter Real capacity_ratio(unit = "1") = C_air_nominal / (m_water_nominal * cp_water) "Air over water";
  final parameter Real end_ratio(unit = "1") = (1 - capacity_ratio * effectiveness) / (1 - effectiveness)
    "Temperature difference at the air's inlet over that at its outlet";
  final parameter Real hA_air_nominal(unit = "W/K") = UA_nominal * (1 + film_ratio);
  final parameter Real hA_water_nominal(unit = "W/K") = hA_air_nominal / film_ratio;
  Fluid.Inlet water_inlet;
  Fluid.Outlet water_outlet;
  Fluid.Inlet air_inlet;
  Fluid.Outlet air_outlet;
  Real hA_water(unit = "W/K") = hA_water_nominal * filmFactor(water_inlet.m_flow / m_water_nominal, 0.85);
  Real hA_air(unit = "W/K") = hA_air_nominal * filmFactor(air_inlet.m_flow / m_air_nominal, 0.8);
  Real Q_flow(unit = "W") "Heat flow to the air";
initial equation
  assert(m_water_nominal > 0, getInstanceName() + ": m_water_nominal must be above zero");
  assert(m_air_nominal > 0, getInstanceName() + ": m_air_nominal must be above zero");
  assert(effectiveness > 0 and effectiveness < 1 and end_ratio > 0 and UA_nominal > 0,
    "No coil reaches this design point: bring design_air_outlet_temperature nearer to design_air_inlet_temperature, on the water's side of it, or raise nominal_water_flow");
end PartialCoil;
