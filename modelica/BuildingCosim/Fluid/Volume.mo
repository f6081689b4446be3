within BuildingCosim.Fluid;
model Volume "A well-mixed mass of fluid that a stream passes through"
  parameter Real cp(unit = "J/(kg.K)") "Specific heat";
  parameter Real mass(unit = "kg") "Mass held";
  parameter Real T_start(unit = "K") "Temperature at the start";
  final parameter Real C(unit = "J/K") = mass * cp "Heat capacity";
  Inlet inlet;
  Outlet outlet;
  Thermal.HeatPort port;
  Real T(unit = "K", start = T_start, fixed = true, nominal = 300, stateSelect = StateSelect.always) "Temperature";
protected
  parameter Real inverse_C(unit = "K/J") = 1 / C "An FMU checks every division, which makes it slow";
initial equation
  assert(cp > 0, getInstanceName() + ": cp must be above zero");
  assert(mass > 0, getInstanceName() + ": mass must be above zero");
equation
  der(T) = inverse_C * (inlet.m_flow * cp * (inlet.T - T) + port.Q_flow);
  outlet.m_flow = inlet.m_flow;
  outlet.T = T;
  port.T = T;
end Volume;
