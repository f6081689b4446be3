within BuildingCosim.Luminaire;
model Meter "Counts electricity from the start"
  input Real P(unit = "W") "Electric power";
  EnergyOutput reading(start = 0, fixed = true, nominal = 1) "Electricity used";
equation
  der(reading) = P / 3.6e6;
end Meter;
