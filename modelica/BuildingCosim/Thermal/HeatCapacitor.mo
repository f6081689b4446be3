within BuildingCosim.Thermal;
model HeatCapacitor "A mass that stores heat at one temperature"
  parameter Real C(unit = "J/K") "Heat capacity";
  parameter Real T_start(unit = "K") = 293.15 "Temperature at the start";
  HeatPort port;
  Real T(unit = "K", start = T_start, fixed = true, nominal = 300, stateSelect = StateSelect.always) "Temperature";
equation
  port.T = T;
  der(T) = port.Q_flow / C;
end HeatCapacitor;
