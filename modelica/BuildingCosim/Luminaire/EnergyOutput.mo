within BuildingCosim.Luminaire;
connector EnergyOutput = output Real(unit = "kW.h") "A meter's reading; as a connector, it can be left out with its meter";
