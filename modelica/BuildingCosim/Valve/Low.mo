within BuildingCosim.Valve;
model Low "A lagging valve and an effectiveness-NTU coil, with one lag for all the mass up to the sensor"
  extends Base;
  Fluid.Lag actuator(tau = stroke_time / 6, y_start = start_position, u = clamp(valve_command, Actuator.seat, 1))
    "As late on average as a motor of constant speed that moves a third of the stroke";
  EffectivenessCoil coil(
    m_water_nominal = nominal_water_flow, m_air_nominal = nominal_air_flow, effectiveness = design_effectiveness);
  Fluid.Volume duct(final cp = cp_coil_air, T_start = T_start,
    mass = nominal_air_flow * (water_time_constant + air_time_constant + metal_time_constant + transport_delay));
equation
  position = clamp(actuator.y, 0, 1);
  coil.air_inlet.m_flow = max(air_flow, 0);
  coil.air_inlet.T = air_inlet_temperature + zero_celsius;
  connect(valve.outlet, coil.water_inlet);
  connect(coil.air_outlet, duct.inlet);
  air_outlet_temperature = duct.T - zero_celsius;
  water_outlet_temperature = coil.water_outlet.T - zero_celsius;
  heat_flow = coil.Q_flow;
end Low;
