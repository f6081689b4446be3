within BuildingCosim.Multizone;
model AirHandler "Mixes return with outdoor air, brings it to the supply temperature and delivers it to the zones"
  parameter Integer zones(min = 1) "Number of zones served";
  parameter Real outdoor_air_fraction(unit = "1", min = 0, max = 1) "Share of the supply that is outdoor air";
  input Real m_flow[zones](each unit = "kg/s") "Supply air to each zone, not negative";
  input Real supply_temperature(unit = "K") "Air leaving";
  input Real outdoor_temperature(unit = "K") "Outdoor air";
  input Real fan_heat(unit = "W") "Heat that the fan gives the air, before it leaves";
  Thermal.HeatPort zone[zones] "The air of each zone";
  Real total_flow(unit = "kg/s") "Supply air to all zones";
  Real return_temperature(unit = "K") "Air coming back; at zero flow, the mean of the zones";
  Real mixed_temperature(unit = "K") "Air before the coil";
  Real coil_power(unit = "W") "Heat that the coil gives the air";
protected
  constant Real trickle(unit = "kg/s") = 1e-6 "Keeps the return temperature smooth at zero flow";
  Thermal.AirStream supply[zones](m_flow = m_flow, each T = supply_temperature);
initial equation
  assert(outdoor_air_fraction >= 0 and outdoor_air_fraction <= 1,
    getInstanceName() + ": outdoor_air_fraction must lie between 0 and 1");
equation
  connect(supply.port, zone);
  total_flow = sum(m_flow);
  return_temperature = sum((m_flow[i] + trickle) * zone[i].T for i in 1:zones) / (total_flow + zones * trickle);
  mixed_temperature = return_temperature + outdoor_air_fraction * (outdoor_temperature - return_temperature);
  coil_power = total_flow * cp_room_air * (supply_temperature - mixed_temperature) - fan_heat;
end AirHandler;
