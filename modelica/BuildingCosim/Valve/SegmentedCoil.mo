within BuildingCosim.Valve;
model SegmentedCoil "A counterflow coil in well-mixed segments, each with water, metal and air"
  // The exact inverse of n mixed stages in counterflow, so that few segments still meet the design point.
  extends PartialCoil(final UA_nominal = n * C_air_nominal / (
    (1 - effectiveness) / effectiveness * sum(max(end_ratio, 1e-9) ^ ((k - 1) / n) for k in 1:n) - capacity_ratio));
  constant Integer n = 4 "Number of segments";
  parameter Real tau_water(unit = "s") "Time that water spends in the coil at nominal flow";
  parameter Real tau_air(unit = "s") "Time that air spends in the coil at nominal flow";
  parameter Real tau_metal(unit = "s") "Time constant of the metal at nominal flows";
  parameter Real T_start(unit = "K") "Temperature at the start";
  CoilSegment segment[n](
    each water_mass = m_water_nominal * tau_water / n, each air_mass = m_air_nominal * tau_air / n,
    each C_metal = (hA_water_nominal + hA_air_nominal) * tau_metal / n, each T_start = T_start,
    each hA_water = hA_water_segment, each hA_air = hA_air_segment) "In the order that the water passes them";
protected
  Real hA_water_segment(unit = "W/K") = hA_water / n;
  Real hA_air_segment(unit = "W/K") = hA_air / n;
equation
  connect(water_inlet, segment[1].water_inlet);
  connect(air_inlet, segment[n].air_inlet);
  for i in 2:n loop
    connect(segment[i - 1].water_outlet, segment[i].water_inlet);
    connect(segment[i].air_outlet, segment[i - 1].air_inlet);
  end for;
  connect(segment[n].water_outlet, water_outlet);
  connect(segment[1].air_outlet, air_outlet);
  Q_flow = sum(segment.air_film.Q_flow);
end SegmentedCoil;
