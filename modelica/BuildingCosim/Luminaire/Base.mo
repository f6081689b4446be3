within BuildingCosim.Luminaire;
partial model Base "What the fidelities share: the driver, the work plane and the meter"
  extends Interface;
  final parameter Real rated_power(unit = "W") = design_illuminance * room_area / (utilisation * efficacy);
  Driver driver(
    P_rated = rated_power, P_standby = min(standby_power_density * room_area, rated_power), linear = linear_dimming,
    share_on = occupancy);
  Meter meter(P = electric_power) if metered;
initial equation
  assert(room_area > 0, "room_area must be above zero");
  assert(design_illuminance > 0, "design_illuminance must be above zero");
  assert(efficacy > 0, "efficacy must be above zero");
  assert(utilisation > 0, "utilisation must be above zero");
  assert(fade_time > 0, "fade_time must be above zero");
equation
  light_output = driver.drive;
  electric_power = driver.P;
  illuminance = electric_illuminance + daylight_illuminance;
  floor_area = room_area;
  connect(meter.reading, electric_energy);
end Base;
