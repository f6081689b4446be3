within BuildingCosim.Thermal;
model HeatCapacitor "A mass that stores heat at one temperature"
  parameter Real C(unit = "J/K") "Heat capacity";
  parameter Real T_start(unit = "K") = 293.15 "Temperature at the start";
  HeatPort port;
  Real T(unit = "K", start = T_start, fixed = true, nominal = 300, stateSelect = StateSelect.always) "Temperature";
protected
  parameter Real per_capacity = 1 / C "Generated code checks every division, which is slow";
initial equation
  assert(C > 0, getInstanceName() + ": C must be above zero");
equation
  port.T = T;
  der(T) = per_capacity * port.Q_flow;
end HeatCapacitor;
