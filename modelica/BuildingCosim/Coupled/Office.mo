within BuildingCosim.Coupled;
model Office "The plants of the scenario coupled-building, with its connections as equations"
  extends Multizone.Weather;
  input Real wet_bulb_temperature(unit = "degC", start = 15) "Outdoor wet bulb";
  input Real global_horizontal(unit = "W/m2", start = 0) "Global horizontal irradiance";
  input Real outdoor_illuminance(unit = "lx", start = 0) "Global horizontal illuminance";
  input Real diffuse_illuminance(unit = "lx", start = 0) "Diffuse horizontal illuminance";
  input Real occupancy(unit = "1", min = 0, max = 1, start = 0) "Share of the people present";
  input Real airflow[5](each unit = "1", each min = 0, each max = 1, each start = 0) "Share of each zone's largest flow";
  input Real supply_water_setpoint(unit = "degC", min = 4, max = 15, start = 7) "Set point of the chilled water";
  input Real valve_command(unit = "1", min = 0, max = 1, start = 0) "Position asked of the coil's valve";
  input Real dimming(unit = "1", min = 0, max = 1, start = 0) "Level asked of the lighting";
  output Real electric_power(unit = "W") = building.electric_power + chiller.electric_power + luminaire.electric_power
    "Fan, chiller plant and lighting";

  Multizone.High building(
    final zones = 5, occupied_gain = 12, coil_share = 0,
    airflow = airflow, supply_temperature = valve.air_outlet_temperature, occupancy = occupancy,
    extra_heat = luminaire.heat / building.floor_area * building.zone_area,
    outdoor_temperature = outdoor_temperature, sky_temperature = sky_temperature, wind_speed = wind_speed,
    direct_normal = direct_normal, direct_irradiance = direct_irradiance, diffuse_irradiance = diffuse_irradiance);
  Valve.High valve(
    nominal_water_flow = 2.75, nominal_air_flow = 4.55, design_water_inlet_temperature = 7,
    design_air_inlet_temperature = 27, design_air_outlet_temperature = 13, nominal_pressure_drop = 38300,
    start_temperature = 22,
    valve_command = valve_command, air_flow = building.supply_flow,
    air_inlet_temperature = building.mixed_air_temperature, water_inlet_temperature = chiller.supply_water_temperature,
    pressure_disturbance = 0, flow_noise = 0);
  Chiller.High chiller(
    capacity = 65000, served_area = 625, own_load = 0,
    supply_water_setpoint = supply_water_setpoint, extra_load = valve.cooling_heat_flow + building.fan_heat,
    outdoor_temperature = outdoor_temperature, wet_bulb_temperature = wet_bulb_temperature,
    global_horizontal = global_horizontal, occupancy = occupancy);
  Luminaire.High luminaire(
    room_area = 625, utilisation = 0.65, daylight_factor = 0.012, sunlight_factor = 0.002,
    dimming = dimming, occupancy = occupancy,
    outdoor_illuminance = outdoor_illuminance, diffuse_illuminance = diffuse_illuminance);
end Office;
