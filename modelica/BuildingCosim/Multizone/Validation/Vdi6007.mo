within BuildingCosim.Multizone.Validation;
model Vdi6007 "The room of VDI 6007-1, cases 1 to 4: proves conduction, storage, convection and radiation. Defaults: case 1"
  parameter Real outer_resistance(unit = "K/W") = 0.00436791293674 "From the outer wall's mass to its inner surface";
  parameter Real remaining_resistance(unit = "K/W") = 0.03895919557 "From that mass to its outer surface";
  parameter Real outer_capacity(unit = "J/K") = 1600848.94 "Of the outer wall";
  parameter Real inner_resistance(unit = "K/W") = 0.000595693407511 "From the inner walls' mass to their surface";
  parameter Real inner_capacity(unit = "J/K") = 14836354.6282 "Of the inner walls";
  parameter Real radiant_fraction(unit = "1", min = 0, max = 1) = 0 "Share of the gain that is radiant";
  input Real gain(unit = "W", start = 0) "Heat given off in the room";
  output Real air_temperature(unit = "degC") "Of the air, which stores no heat";
  Thermal.TemperatureSource outdoors(T = start);
  Thermal.Wall wall(
    layers = 1, area = area[1], resistance = {0}, capacity = {outer_capacity / area[1]}, T_start = start,
    gap = {1 / 25 + remaining_resistance * area[1], outer_resistance * area[1]});
  Thermal.HeatCapacitor lining(C = inner_capacity, T_start = start);
  // The standard links the two surfaces by 5 W/(m2.K) of outer wall: here, two links of twice that in series.
  Thermal.Room room(
    surfaces = 2, area = area, resistance = {wall.inner_resistance, inner_resistance * area[2]}, convection = {2.7, 2.24},
    radiation = {2 * 5, 2 * 5 * area[1] / area[2]}, radiant_gain = radiant_fraction * gain, solar_gain = 0);
  Thermal.HeatSource air_gain(Q_flow = (1 - radiant_fraction) * gain);
protected
  constant Real area[2](each unit = "m2") = {10.5, 75.5} "Outer wall and inner walls";
  constant Real start(unit = "K") = zero_celsius + 22;
equation
  connect(outdoors.port, wall.outside);
  connect(wall.inside, room.behind[1]);
  connect(lining.port, room.behind[2]);
  connect(air_gain.port, room.air);
  air_temperature = room.air.T - zero_celsius;
end Vdi6007;
