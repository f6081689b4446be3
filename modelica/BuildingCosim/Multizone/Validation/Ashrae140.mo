within BuildingCosim.Multizone.Validation;
model Ashrae140 "The room of ASHRAE 140-2020, cases 600 and 900: proves a year's loads under sun and sky. Defaults: case 600"
  extends Weather;
  parameter Real wall_insulation(unit = "m") = 0.066 "Thickness";
  parameter Real wall_insulation_capacity(unit = "J/(m3.K)") = 12 * 840 "Density times specific heat";
  parameter Real wall_thickness(unit = "m") = 0.012 "Of the wall's inner layer";
  parameter Real wall_conductivity(unit = "W/(m.K)") = 0.16 "Of the wall's inner layer";
  parameter Real wall_capacity(unit = "J/(m3.K)") = 950 * 840 "Of the wall's inner layer";
  parameter Real floor_insulation(unit = "m") = 1.003 "Thickness";
  parameter Real floor_thickness(unit = "m") = 0.025 "Of the floor's inner layer";
  parameter Real floor_conductivity(unit = "W/(m.K)") = 0.14 "Of the floor's inner layer";
  parameter Real floor_capacity(unit = "J/(m3.K)") = 650 * 1200 "Of the floor's inner layer";
  output Real air_temperature(unit = "degC") "Room air";
  output Real heating_energy(unit = "kW.h", start = 0, fixed = true, nominal = 100) "To hold 20 degC";
  output Real cooling_energy(unit = "kW.h", start = 0, fixed = true, nominal = 100) "To hold 27 degC";

  // Convection is by the standard's constant coefficients, outside and in.
  Thermal.Exterior facade(
    convection = 11.9, air_temperature = outdoor_kelvin, sky_temperature = sky_kelvin,
    irradiance = sum(facade_area[j] * (direct_irradiance[j] + diffuse_irradiance[j]) for j in 1:4) / sum(facade_area));
  Thermal.Exterior rooftop(
    convection = 14.4, sky_view = 1, air_temperature = outdoor_kelvin, sky_temperature = sky_kelvin,
    irradiance = direct_irradiance[5] + diffuse_irradiance[5]);
  Thermal.Exterior underside(convection = 0.8, sky_view = 0, air_temperature = outdoor_kelvin, sky_temperature = sky_kelvin, irradiance = 0);
  Thermal.Exterior glass(
    convection = 8, radiation = outdoor_radiation * 0.84 / 0.9, air_temperature = outdoor_kelvin, sky_temperature = sky_kelvin, irradiance = 0);
  Thermal.Wall wall(
    layers = 2 + slices, area = sum(facade_area),
    resistance = cat(1, {0.009 / 0.14, wall_insulation / 0.04}, fill(wall_thickness / slices / wall_conductivity, slices)),
    capacity = cat(1, {0.009 * 530 * 900, wall_insulation * wall_insulation_capacity}, fill(wall_thickness / slices * wall_capacity, slices)),
    gap = cat(1, {facade.resistance}, zeros(2 + slices)));
  Thermal.Wall roof(
    layers = 3, area = 48, resistance = {0.019 / 0.14, 0.1118 / 0.04, 0.01 / 0.16},
    capacity = {0.019 * 530 * 900, 0.1118 * 12 * 840, 0.01 * 950 * 840}, gap = {rooftop.resistance, 0, 0, 0});
  Thermal.Wall floor(
    layers = slices, area = 48, resistance = fill(floor_thickness / slices / floor_conductivity, slices),
    capacity = fill(floor_thickness / slices * floor_capacity, slices),
    gap = cat(1, {underside.resistance + floor_insulation / 0.04}, zeros(slices)));
  Thermal.Glazing glazing(
    solar_factor = 0.769, direct_normal = direct_normal, direct = direct_irradiance[3], diffuse = diffuse_irradiance[3]);
  Thermal.Room room(
    surfaces = 4, area = {48, 48, sum(facade_area), 12}, convection = {2.2, 1.8, 2.2, 2.4},
    resistance = {floor.inner_resistance, roof.inner_resistance, wall.inner_resistance, glass.resistance + 1 / 5.208 + 2 * 0.003048},
    radiation = indoor_radiation * {1, 1, 1, 0.84 / 0.9}, solar_share = {0.642, 0.167, 0.156, 0},
    radiant_gain = 0.6 * 200, solar_gain = 12 * glazing.gain)
    "Floor, ceiling, walls and windows; 3.5 % of the sun leaves again";
  Thermal.HeatCapacitor air(C = air_mass * cp_room_air);
  Thermal.AirStream infiltration(m_flow = 0.5 * air_mass / 3600, T = outdoor_kelvin);
  Thermal.HeatSource air_gain(Q_flow = 0.4 * 200 + heating - cooling);
protected
  constant Integer slices = 3 "Of the inner layers";
  constant Real facade_area[4](each unit = "m2") = {8 * 2.7, 6 * 2.7, 8 * 2.7 - 12, 6 * 2.7};
  constant Real air_mass(unit = "kg") = 8 * 6 * 2.7 * air_density * 0.829 "At Denver's 1650 m";
  constant Real approach(unit = "s") = 120 "The ideal thermostat cancels the load, and closes any error at this rate";
  Real load(unit = "W") = 0.4 * 200 + infiltration.Q_flow - room.air.Q_flow;
  Real heating(unit = "W") = max(air.C * (20 - air_temperature) / approach - load, 0);
  Real cooling(unit = "W") = max(air.C * (air_temperature - 27) / approach + load, 0);
equation
  connect(underside.port, floor.outside);
  connect(floor.inside, room.behind[1]);
  connect(rooftop.port, roof.outside);
  connect(roof.inside, room.behind[2]);
  connect(facade.port, wall.outside);
  connect(wall.inside, room.behind[3]);
  connect(glass.port, room.behind[4]);
  connect(room.air, air.port);
  connect(infiltration.port, air.port);
  connect(air_gain.port, air.port);
  air_temperature = air.T - zero_celsius;
  der(heating_energy) = heating / joules_per_kWh;
  der(cooling_energy) = cooling / joules_per_kWh;
end Ashrae140;
