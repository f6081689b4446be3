within BuildingCosim.Valve;
model EqualPercentageValve "An equal-percentage valve in series with the fixed resistance of its branch"
  parameter Real m_flow_nominal(unit = "kg/s") "Flow when open, at nominal pressure";
  parameter Real dp_nominal(unit = "Pa") "Pressure drop of the open valve at that flow";
  parameter Real authority(unit = "1") "The open valve's share of the branch's pressure drop";
  parameter Real rangeability(unit = "1") "Base of the characteristic";
  parameter Real leakage(unit = "1") "kv/kvs when closed";
  constant Real knee(unit = "1") = 0.05 "Below this position the characteristic is a straight line";
  final parameter Real kvs(unit = "m3/h") = 3600 * m_flow_nominal / water_density / sqrt(dp_nominal / 1e5)
    "Flow of the open valve at 1 bar";
  input Real position(unit = "1") "0 is closed and 1 is open";
  input Real relative_pressure(unit = "1") "Pressure across the branch, as a share of nominal";
  input Real T(unit = "K") "Temperature of the water supplied";
  Fluid.Outlet outlet;
  Real opening(unit = "1") "kv/kvs";
  Real relative_dp(unit = "1") "Pressure drop across the valve, as a share of dp_nominal";
  Real relative_flow(unit = "1") "Flow as a share of nominal";
  Real dp(unit = "Pa") "Pressure drop across the valve";
protected
  parameter Real growth = log(rangeability);
  parameter Real slope = (rangeability ^ (knee - 1) - leakage) / knee;
initial equation
  assert(m_flow_nominal > 0, getInstanceName() + ": m_flow_nominal must be above zero");
  assert(dp_nominal > 0, getInstanceName() + ": dp_nominal must be above zero");
  assert(authority > 0 and authority <= 1, getInstanceName() + ": authority must be above 0 and at most 1");
  assert(rangeability > 1, getInstanceName() + ": rangeability must be above 1");
  assert(leakage >= 0 and slope >= 0,
    getInstanceName() + ": leakage must lie between 0 and rangeability^-0.95, or the valve would close as its stem rises");
equation
  opening = noEvent(if position > knee then exp(growth * (position - 1)) else leakage + slope * position);
  // This is 1/sqrt(1 - a + a/opening^2), arranged so that a tight valve divides by no zero.
  relative_dp = max(relative_pressure, 0) / (authority + (1 - authority) * opening * opening);
  relative_flow = opening * sqrt(relative_dp);
  dp = dp_nominal * relative_dp;
  outlet.m_flow = m_flow_nominal * relative_flow;
  outlet.T = T;
end EqualPercentageValve;
