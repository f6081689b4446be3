within BuildingCosim.Luminaire;
model Low "Light, power and heat follow the command at once; daylight comes from the sky alone"
  extends Base(driver(level = dimming));
equation
  electric_illuminance = design_illuminance * light_output;
  daylight_illuminance = daylight_factor * max(diffuse_illuminance, 0);
  heat = electric_power;
end Low;
