within BuildingCosim.Chiller;
model Gains "Net heat gain per floor area of rooms held at 24 degC and 50 % humidity"
  parameter Real internal(unit = "W/m2") "At full occupancy";
  parameter Real unoccupied_share(unit = "1") "Share of gains and ventilation left when empty";
  parameter Real aperture(unit = "1") "Solar gain over global horizontal irradiance";
  parameter Real envelope(unit = "W/(m2.K)") "Conductance of the envelope";
  parameter Real ventilation(unit = "W/(m2.K)") "Enthalpy of the fresh air per kelvin of wet bulb";
  constant Real T_room(unit = "K") = 297.15;
  constant Real T_room_wet_bulb(unit = "K") = 290.15;
  input Real T_outdoor(unit = "K");
  input Real T_wet_bulb(unit = "K");
  input Real irradiance(unit = "W/m2");
  input Real occupancy(unit = "1");
  Real q(unit = "W/m2") "Net gain; negative when the building needs no cooling";
equation
  q = (unoccupied_share + (1 - unoccupied_share) * clamp(occupancy, 0, 1))
    * (internal + ventilation * (T_wet_bulb - T_room_wet_bulb))
    + aperture * max(irradiance, 0) + envelope * (T_outdoor - T_room);
end Gains;
