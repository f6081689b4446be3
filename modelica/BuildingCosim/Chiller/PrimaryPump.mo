within BuildingCosim.Chiller;
model PrimaryPump "A variable-speed pump that holds a pressure at the far end, with a bypass for a minimum flow"
  parameter Real m_flow_nominal(unit = "kg/s") "Design flow";
  parameter Real P_nominal(unit = "W") "Power at design flow";
  parameter Real minimum(unit = "1") "Least flow, as a share of design";
  constant Real maximum(unit = "1") = 1.2 "Greatest flow, as a share of design";
  constant Real fixed_head(unit = "1") = 0.3 "Share of the design head that is held at any flow";
  input Real demand(unit = "1") "Flow that the coils draw, as a share of design";
  Real share(unit = "1") = clamp(demand, minimum, maximum) "Flow as a share of design";
  Real m_flow(unit = "kg/s") = m_flow_nominal * share "Mass flow";
  Real P(unit = "W") = P_nominal * share * (fixed_head + (1 - fixed_head) * share * share) "Electric power";
initial equation
  assert(m_flow_nominal > 0, getInstanceName() + ": m_flow_nominal must be above zero");
  assert(P_nominal >= 0, getInstanceName() + ": P_nominal must not be negative");
  assert(minimum >= 0 and minimum <= 1, getInstanceName() + ": minimum must lie between 0 and 1");
end PrimaryPump;
