within BuildingCosim.Chiller;
model ExtraLoad "Heat from another model, cut back where it would overheat or freeze the water"
  parameter Real Q_limit(unit = "W") "The most that the loop takes or gives";
  input Real Q_demand(unit = "W") "Heat offered";
  input Real T(unit = "K") "The water that takes it";
  Real Q_flow(unit = "W") "Heat taken: all of it between 3 and 25 degC, none beyond 0 and 30 degC";
initial equation
  assert(Q_limit >= 0, getInstanceName() + ": Q_limit must not be negative");
equation
  Q_flow = clamp(Q_demand, 0, Q_limit) * clamp((zero_celsius + 30 - T) / 5, 0, 1)
    + clamp(Q_demand, -Q_limit, 0) * clamp((T - zero_celsius) / 3, 0, 1);
end ExtraLoad;
