within BuildingCosim.Luminaire;
model High "Adds the fade, a heat sink that dims the LEDs and delays their heat, and direct sun"
  extends Base(driver(level = level));
  constant Real T_room(unit = "K") = 295.15 "Only the rise above it matters";
  constant Real off(unit = "1") = 1e-12 "Decay to an exact zero would end in slow subnormal numbers";
  Real level(unit = "1", start = start_dimming, fixed = true, nominal = 1) "The level as it fades";
  LightEngine leds(
    P_rated = rated_power, efficacy = efficacy, droop = thermal_droop, tau = warm_up_time, final T_room = T_room,
    drive = light_output, P = electric_power);
  Thermal.TemperatureSource room(T = T_room);
equation
  der(level) = (clamp(dimming, off, 1) - level) * 3 / fade_time;
  connect(leds.room, room.port);
  electric_illuminance = design_illuminance * leds.relative_flux;
  daylight_illuminance = daylight_factor * max(diffuse_illuminance, 0)
    + sunlight_factor * max(outdoor_illuminance - max(diffuse_illuminance, 0), 0);
  heat = room.port.Q_flow;
end High;
