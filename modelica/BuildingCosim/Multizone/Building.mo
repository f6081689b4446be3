within BuildingCosim.Multizone;
partial model Building "What all fidelities share: the parameters, the air of each zone and the air handler"
  extends FloorPlan;
  parameter Real start_temperature[zones](each unit = "degC") = fill(22, zones) "Air and fabric of each zone at the start";

  parameter Real wall_u_value(unit = "W/(m2.K)", min = 0, max = 2) = 0.45 "Walls, air to air";
  parameter Real roof_u_value(unit = "W/(m2.K)", min = 0, max = 1.5) = 0.22 "Roof, air to air";
  parameter Real floor_u_value(unit = "W/(m2.K)", min = 0, max = 1.5) = 0.25 "Floor, raised over outdoor air";
  parameter Real window_u_value(unit = "W/(m2.K)", min = 0.1, max = 4.5) = 2.2 "Windows, air to air";
  parameter Real solar_factor(unit = "1", min = 0, max = 1) = 0.4 "Solar heat gain coefficient of the windows";
  parameter Real air_changes(unit = "1/h", min = 0) = 0.25 "Infiltration in a wind of 3.5 m/s";
  parameter Real furniture_capacity(unit = "J/(m2.K)", min = 0) = 10e3 "Per floor area, at the air's temperature";
  parameter Real mass_factor(unit = "1", min = 0.1) = 1 "Multiplies the heat capacity of the fabric";
  parameter Real partition_u_value(unit = "W/(m2.K)", min = 0) = 4 "Between zones, air through doors included";
  parameter Real even_envelope(unit = "1", min = 0, max = 1) = 0
    "At low fidelity, 1 shares the envelope's losses among the zones by floor area";

  parameter Real occupied_gain(unit = "W/m2", min = 0) = 18 "People, lights and equipment at full occupancy, beyond standby";
  parameter Real standby_gain(unit = "W/m2", min = 0) = 3 "Equipment that is always on";

  parameter Real flow_per_floor_area(unit = "kg/(s.m2)", min = 1e-4) = 0.004 "Largest flow of a zone, for its floor";
  parameter Real flow_per_window_area[4](each unit = "kg/(s.m2)", each min = 0) = {0.012, 0.022, 0.02, 0.024}
    "And for its windows to the north, east, south and west";
  parameter Real outdoor_air_fraction(unit = "1", min = 0, max = 1) = 0.2 "Share of the supply that is outdoor air";
  parameter Real damper_time_constant(unit = "s", min = 1) = 200 "Lag of each terminal's flow behind its command";
  parameter Real fan_coefficient(unit = "W.s2/kg2", min = 0) = 300 "Fan power over the square of the flow, at full flow";
  parameter Real heating_cop(unit = "1", min = 0.1) = 3 "Heat given over electricity used";
  parameter Real cooling_cop(unit = "1", min = 0.1) = 3.5 "Heat removed over electricity used";
  parameter Real coil_share(unit = "1", min = 0, max = 1) = 1 "Share of the coil's electricity that counts; 0 when another plant serves it";

  final parameter Real largest_flow[zones](each unit = "kg/s") = {flow_per_floor_area * zone_area[i]
    + window_area[i] * sum(facing[i, j] * flow_per_window_area[j] for j in 1:4) for i in 1:zones} "Of each zone";
  final parameter Real leakage[zones](each unit = "kg/s") = air_density * height * air_changes / 3600 * zone_area
    "Infiltration of each zone in a wind of 3.5 m/s";
  final parameter Real light_conductance[zones](each unit = "W/K") = window_u_value * window_area + cp_room_air * leakage
    "To outdoors, through windows and infiltration";
  final parameter Real opaque_conductance[zones](each unit = "W/K") = wall_u_value * wall_area + (roof_u_value + floor_u_value) * zone_area
    "To outdoors, through walls, roof and floor";

  Thermal.HeatCapacitor air[zones](
    C = (air_density * cp_room_air * height + furniture_capacity) * zone_area, T_start = start_kelvin);
  Thermal.HeatSource extra[zones](Q_flow = extra_heat);
  AirHandler air_handler(
    zones = zones, outdoor_air_fraction = outdoor_air_fraction, m_flow = largest_flow .* opening,
    supply_temperature = supply_temperature + zero_celsius, outdoor_temperature = outdoor_kelvin, fan_heat = fan_heat);
  Real opening[zones](each unit = "1") "Supply air delivered, as a share of the zone's largest flow";
  Real fan_heat(unit = "W") "Heat that the fan gives the air";
  Real stored_heat(unit = "J") "In air, furniture and fabric, above 0 degC";
  Real envelope_loss(unit = "W") "To outdoors through the envelope, less the sun that its outside absorbs";
  Real heat_gain(unit = "W") "People, equipment, and sun through the windows";
protected
  parameter Real start_kelvin[zones](each unit = "K") = {start_temperature[i] + zero_celsius for i in 1:zones};
  Real command[zones](each unit = "1") = {clamp(airflow[i], 0, 1) for i in 1:zones};
  Real air_heat(unit = "J") = sum(air[i].C * zone_temperature[i] for i in 1:zones);
initial equation
  assert(window_u_value > 0, "window_u_value must be above zero");
  assert(mass_factor > 0, "mass_factor must be above zero");
  assert(flow_per_floor_area > 0, "flow_per_floor_area must be above zero");
  assert(heating_cop > 0, "heating_cop must be above zero");
  assert(cooling_cop > 0, "cooling_cop must be above zero");
  for i in 1:zones loop
    assert(start_kelvin[i] > 0, "each start_temperature must be above absolute zero");
  end for;
equation
  connect(air_handler.zone, air.port);
  connect(extra.port, air.port);
  zone_temperature = {air[i].T - zero_celsius for i in 1:zones};
  supply_flow = air_handler.total_flow;
  mixed_air_temperature = air_handler.mixed_temperature - zero_celsius;
  coil_power = air_handler.coil_power;
  electric_power = fan_power + coil_share * (max(coil_power, 0) / heating_cop + max(-coil_power, 0) / cooling_cop);
end Building;
