within BuildingCosim.Thermal;
model AirStream "Air that enters a well-mixed room, while as much leaves at the room's temperature"
  input Real m_flow(unit = "kg/s") "Mass flow, not negative";
  input Real T(unit = "K") "Temperature of the entering air";
  HeatPort port;
  Real Q_flow(unit = "W") "Heat brought into the room";
equation
  Q_flow = m_flow * cp_room_air * (T - port.T);
  port.Q_flow = -Q_flow;
end AirStream;
