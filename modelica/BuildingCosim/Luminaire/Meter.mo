within BuildingCosim.Luminaire;
model Meter "Counts electricity from the start"
  input Real P(unit = "W") "Electric power";
  EnergyOutput reading(start = 0, fixed = true, nominal = 1) "Electricity used";
equation
  der(reading) = P / joules_per_kWh;
end Meter;
