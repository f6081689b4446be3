within BuildingCosim.Valve;
partial model Base "What the fidelities share: the valve in its branch, the sensors and the meter of heat"
  extends Interface;
  final parameter Real T_start(unit = "K") = start_temperature + zero_celsius;
  final parameter Real design_effectiveness(unit = "1") = (design_air_outlet_temperature - design_air_inlet_temperature)
    / (design_water_inlet_temperature - design_air_inlet_temperature) "On the air side";
  EqualPercentageValve valve(
    m_flow_nominal = nominal_water_flow, dp_nominal = nominal_pressure_drop, authority = authority,
    rangeability = rangeability, leakage = leakage, position = position,
    T = water_inlet_temperature + zero_celsius, relative_pressure = 1 + pressure_disturbance);
  Fluid.Lag flow_meter(tau = flow_meter_lag, final y_start = 0, u = relative_flow, y(fixed = false));
  Fluid.Lag air_sensor(tau = air_sensor_lag, y_start = start_temperature, u = air_outlet_temperature, y(nominal = 100));
initial equation
  assert(start_temperature > -zero_celsius, "start_temperature must be above absolute zero");
  flow_meter.y = relative_flow;
equation
  relative_flow = valve.relative_flow;
  water_flow = valve.outlet.m_flow;
  valve_pressure_drop = valve.dp;
  measured_relative_flow = flow_meter.y + flow_noise;
  measured_water_flow = nominal_water_flow * measured_relative_flow;
  measured_air_outlet_temperature = air_sensor.y;
  cooling_heat_flow = -heat_flow;
  der(heat_energy) = heat_flow / joules_per_kWh;
end Base;
