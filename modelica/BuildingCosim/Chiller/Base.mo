within BuildingCosim.Chiller;
partial model Base "What the fidelities share: the machines, the loads and the meters, without the water between them"
  extends Interface;
  constant Real design_range(unit = "K") = 5.56 "Temperature difference of either loop at design flow and load";
  final parameter Real design_rejection(unit = "W") = capacity * (1 + 1 / reference_cop);
  final parameter Real design_flow(unit = "kg/s") = capacity / (cp_water * design_range);
  final parameter Real design_condenser_flow(unit = "kg/s") = design_rejection / (cp_water * design_range);
  final parameter Real T_start(unit = "K") = start_temperature + zero_celsius;
  final parameter Real T_tower_minimum(unit = "K") = minimum_condenser_temperature + zero_celsius;
  Real T_set(unit = "K") = clamp(supply_water_setpoint, 4, 15) + zero_celsius;
  Real T_supply(unit = "K") "Chilled water leaving the chiller";
  Real T_tower(unit = "K") "Water leaving the tower";
  Real gain(unit = "W/m2") "Net gain that has reached the room air";
  Real Q_served(unit = "W") = fan_coils.Q_flow + extra.Q_flow "Load served";
  Real Q_loop(unit = "W") = Q_served + fan_coil_power + pump_power "All heat into the chilled water";
  Gains gains(
    internal = internal_gain, unoccupied_share = unoccupied_share, aperture = solar_aperture,
    envelope = envelope_conductance, ventilation = ventilation_conductance,
    T_outdoor = outdoor_temperature + zero_celsius, T_wet_bulb = wet_bulb_temperature + zero_celsius,
    irradiance = global_horizontal, occupancy = occupancy);
  FanCoils fan_coils(
    Q_nominal = capacity, P_nominal = fan_coil_power_share * capacity,
    Q_demand = own_load * served_area * max(gain, 0), T_supply = T_supply);
  ExtraLoad extra(Q_limit = 2 * capacity, Q_demand = extra_load);
  PrimaryPump pump(
    m_flow_nominal = design_flow, P_nominal = pump_specific_power * design_flow, minimum = minimum_flow,
    demand = fan_coils.speed + abs(extra.Q_flow) / capacity);
  Compressor compressor(
    capacity = capacity, reference_cop = reference_cop, capacity_curve = capacity_curve,
    temperature_curve = temperature_curve, part_load_curve = part_load_curve, part_load_range = part_load_range,
    evaporator_range = evaporator_range, condenser_range = condenser_range,
    T_leaving = T_supply, T_entering = T_tower);
  TowerFan tower_fan(
    P_nominal = tower_power_share * design_rejection, T_minimum = T_tower_minimum,
    load = compressor.Q_flow / capacity, running = compressor.running, T = T_tower);
initial equation
  assert(served_area > 0, "served_area must be above zero");
  assert(loop_time > 0, "loop_time must be above zero");
  assert(control_time > 0, "control_time must be above zero");
  assert(start_temperature > -zero_celsius, "start_temperature must be above absolute zero");
  assert(start_condenser_temperature > -zero_celsius, "start_condenser_temperature must be above absolute zero");
  assert(minimum_condenser_temperature > -zero_celsius, "minimum_condenser_temperature must be above absolute zero");
equation
  supply_water_temperature = T_supply - zero_celsius;
  condenser_supply_temperature = T_tower - zero_celsius;
  chilled_water_flow = pump.m_flow;
  condenser_flow = design_condenser_flow * compressor.running;
  cooling_load = fan_coils.Q_demand + extra_load;
  unmet_load = fan_coils.Q_demand - fan_coils.Q_flow + max(extra_load - extra.Q_flow, 0);
  evaporator_heat_flow = compressor.Q_flow;
  part_load_ratio = compressor.part_load;
  fan_coil_speed = fan_coils.speed;
  tower_fan_speed = tower_fan.speed;
  cop = compressor.cop;
  plant_cop = max(Q_served, 0) / max(electric_power, 1e-9 * capacity);
  chiller_power = compressor.P;
  pump_power = pump.P;
  condenser_pump_power = condenser_pump_specific_power * condenser_flow;
  tower_power = tower_fan.P;
  fan_coil_power = fan_coils.P;
  electric_power = chiller_power + pump_power + condenser_pump_power + tower_power + fan_coil_power;
  floor_area = served_area;
  der(electric_energy) = electric_power / joules_per_kWh;
  der(cooling_energy) = Q_served / joules_per_kWh;
  der(unmet_energy) = unmet_load / joules_per_kWh;
end Base;
