within BuildingCosim.Valve;
model High "An actuator with backlash and stiction, a coil in segments with metal mass, and a duct to the sensor"
  extends Base;
  Actuator actuator(
    stroke_time = stroke_time, backlash = backlash, stiction = stiction, position_start = start_position,
    command = valve_command);
  SegmentedCoil coil(
    m_water_nominal = nominal_water_flow, m_air_nominal = nominal_air_flow, effectiveness = design_effectiveness,
    tau_water = water_time_constant, tau_air = air_time_constant, tau_metal = metal_time_constant, T_start = T_start);
  Fluid.Pipe duct(final cp = cp_coil_air, mass = nominal_air_flow * transport_delay, T_start = T_start);
equation
  position = actuator.position;
  coil.air_inlet.m_flow = max(air_flow, 0);
  coil.air_inlet.T = air_inlet_temperature + zero_celsius;
  connect(valve.outlet, coil.water_inlet);
  connect(coil.air_outlet, duct.inlet);
  air_outlet_temperature = duct.outlet.T - zero_celsius;
  water_outlet_temperature = coil.water_outlet.T - zero_celsius;
  heat_flow = coil.Q_flow;
end High;
