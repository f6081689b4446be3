within BuildingCosim.Multizone;
partial model Occupied "The building with sun, internal gains and heat exchange between neighbouring zones"
  extends Building;
  Thermal.Glazing glazing[4](
    each solar_factor = solar_factor, each direct_normal = direct_normal,
    direct = direct_irradiance[1:4], diffuse = diffuse_irradiance[1:4]);
  Surface facade[ring](
    each final sky_view = 0.5, each air_temperature = outdoor_kelvin, each sky_temperature = sky_kelvin,
    irradiance = {sum(facing[i, j] * (direct_irradiance[j] + diffuse_irradiance[j]) for j in 1:4) for i in 1:ring});
  Surface rooftop(
    final sky_view = 1, air_temperature = outdoor_kelvin, sky_temperature = sky_kelvin,
    irradiance = direct_irradiance[5] + diffuse_irradiance[5]);
  Thermal.TemperatureSource outdoors(T = outdoor_kelvin);
  Thermal.Conductor along_ring[if ring > 1 then ring else 0](each G = partition_u_value * height * (width - core_width) / sqrt(2));
  Thermal.Conductor to_core[if cores > 0 then ring else 0](each G = partition_u_value * height * 4 * core_width / ring);
  Thermal.Conductor within_core[if cores > 1 then cores else 0](each G = partition_u_value * height * core_width / 2);
  Real internal_gain(unit = "W/m2") = standby_gain + occupied_gain * clamp(occupancy, 0, 1) "Per floor area";
  Real solar_gain[zones](each unit = "W") = {window_area[i] * sum(facing[i, j] * glazing[j].gain for j in 1:4) for i in 1:zones}
    "Through the windows of each zone";
protected
  constant Real radiant_fraction = 0.5 "Of the internal gains";
  constant Real sun_on_fabric = 0.8 "Of the solar gain; blinds and furniture take the rest";
equation
  for i in 1:size(along_ring, 1) loop
    connect(air[i].port, along_ring[i].a);
    connect(along_ring[i].b, air[mod(i, ring) + 1].port);
  end for;
  for i in 1:size(to_core, 1) loop
    connect(air[i].port, to_core[i].a);
    connect(to_core[i].b, air[ring + 1 + div((i - 1) * cores, ring)].port);
  end for;
  for i in 1:size(within_core, 1) loop
    connect(air[ring + i].port, within_core[i].a);
    connect(within_core[i].b, air[ring + mod(i, cores) + 1].port);
  end for;
  heat_gain = internal_gain * floor_area + sum(solar_gain);
end Occupied;
