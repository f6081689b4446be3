within BuildingCosim.Thermal;
model TemperatureSource "Holds a given temperature at any heat flow"
  input Real T(unit = "K") "Temperature held";
  HeatPort port;
equation
  port.T = T;
end TemperatureSource;
