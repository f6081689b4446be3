within BuildingCosim.Valve;
partial model Interface "The signals and parameters of the valve plant, at every fidelity"
  parameter Real nominal_water_flow(unit = "kg/s", min = 1e-6) = 0.35 "Water flow through the open valve";
  parameter Real nominal_air_flow(unit = "kg/s", min = 1e-6) = 1 "Air flow at the design point";
  parameter Real design_water_inlet_temperature(unit = "degC") = 50 "Entering water at the design point";
  parameter Real design_air_inlet_temperature(unit = "degC") = 15 "Entering air at the design point";
  parameter Real design_air_outlet_temperature(unit = "degC") = 29.56 "Leaving air at the design point";
  parameter Real nominal_pressure_drop(unit = "Pa", min = 1) = 18880 "Pressure drop of the open valve";
  parameter Real authority(unit = "1", min = 0.01, max = 1) = 0.5 "The open valve's share of the branch's pressure drop";
  parameter Real rangeability(unit = "1", min = 2) = 50 "Base of the equal-percentage characteristic";
  parameter Real leakage(unit = "1", min = 0, max = 0.01) = 1e-4 "Flow coefficient when closed, as a share of kvs";
  parameter Real stroke_time(unit = "s", min = 1) = 90 "Time from closed to open";
  parameter Real backlash(unit = "1", min = 0, max = 0.2) = 0.01 "Play, as a share of the stroke (high only)";
  parameter Real stiction(unit = "1", min = 0, max = 0.2) = 0.005 "Further travel that frees a stuck stem (high only)";
  parameter Real water_time_constant(unit = "s", min = 0.1) = 10 "Time that water spends in the coil at nominal flow";
  parameter Real air_time_constant(unit = "s", min = 0.1) = 2 "Time that air spends in the coil at nominal flow";
  parameter Real metal_time_constant(unit = "s", min = 0.1) = 5 "Time constant of the coil's metal at nominal flows";
  parameter Real transport_delay(unit = "s", min = 0.1) = 8 "Time from the coil to the air sensor at nominal flow";
  parameter Real flow_meter_lag(unit = "s", min = 0.01) = 2 "Time constant of the flow meter";
  parameter Real air_sensor_lag(unit = "s", min = 0.01) = 20 "Time constant of the air sensor";
  parameter Real start_position(unit = "1", min = 0, max = 1) = 0 "Position of the valve at the start";
  parameter Real start_temperature(unit = "degC") = 15 "Temperature of the coil, duct and sensor at the start";

  input Real valve_command(unit = "1", min = 0, max = 1, start = 0) "Position asked of the actuator";
  input Real air_flow(unit = "kg/s", min = 0, max = 50, start = 1) "Air flow through the coil";
  input Real air_inlet_temperature(unit = "degC", min = -40, max = 60, start = 15) "Air entering the coil";
  input Real water_inlet_temperature(unit = "degC", min = 0, max = 95, start = 50) "Water entering the coil";
  input Real pressure_disturbance(unit = "1", min = -1, max = 1, start = 0)
    "Change in the pressure across the branch, as a share of nominal; -1 stops the flow";
  input Real flow_noise(unit = "1", min = -0.1, max = 0.1, start = 0) "Error of the flow meter, as a share of nominal flow";

  output Real position(unit = "1", min = 0, max = 1) "Position of the valve's stem";
  output Real water_flow(unit = "kg/s", min = 0) "True water flow";
  output Real relative_flow(unit = "1", min = 0, max = 1.5) "True water flow, as a share of nominal";
  output Real measured_water_flow(unit = "kg/s") "The flow meter's reading";
  output Real measured_relative_flow(unit = "1", min = -0.2, max = 1.6) "The flow meter's reading, as a share of nominal";
  output Real valve_pressure_drop(unit = "Pa", min = 0) "Pressure drop across the valve";
  output Real air_outlet_temperature(unit = "degC", min = -50, max = 100) "True air temperature at the sensor";
  output Real measured_air_outlet_temperature(unit = "degC", min = -50, max = 100) "The air sensor's reading";
  output Real water_outlet_temperature(unit = "degC", min = -50, max = 100) "Water leaving the coil";
  output Real heat_flow(unit = "W") "Heat that the coil gives to the air; negative when cooling";
  output Real cooling_heat_flow(unit = "W") "Heat that the coil takes from the air; negative when heating";
  output Real heat_energy(unit = "kW.h", start = 0, fixed = true, nominal = 1) "Integral of heat_flow";
end Interface;
