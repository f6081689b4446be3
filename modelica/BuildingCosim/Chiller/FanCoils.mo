within BuildingCosim.Chiller;
model FanCoils "All the building's fan coils as one wet coil, whose air and water flows rise together to meet the load"
  parameter Real Q_nominal(unit = "W") "Cooling at full speed and design supply temperature";
  parameter Real P_nominal(unit = "W") "Fan power at full speed";
  constant Real T_design(unit = "K") = 279.82 "Design supply water, 6.67 degC";
  constant Real exponent(unit = "1") = 0.9 "Cooling goes with speed to this power";
  input Real Q_demand(unit = "W") "Cooling asked for";
  input Real T_supply(unit = "K") "Entering water";
  Real Q_limit(unit = "W") "Cooling at full speed";
  Real Q_flow(unit = "W") "Cooling given";
  Real speed(unit = "1") "Air and water flow, as a share of design";
  Real P(unit = "W") "Fan power";
initial equation
  assert(Q_nominal > 0, getInstanceName() + ": Q_nominal must be above zero");
  assert(P_nominal >= 0, getInstanceName() + ": P_nominal must not be negative");
equation
  // A wet coil is driven by the room's wet bulb, not by its dry bulb.
  Q_limit = Q_nominal * max((Gains.T_room_wet_bulb - T_supply) / (Gains.T_room_wet_bulb - T_design), 1e-6);
  Q_flow = min(Q_demand, Q_limit);
  speed = noEvent(if Q_flow > 0 then (Q_flow / Q_limit) ^ (1 / exponent) else 0);
  P = P_nominal * speed * speed * speed;
  annotation(Documentation(info = "<html><p>Film conductances go with flow^0.8, so a balanced counterflow coil with an
effectiveness near one half passes heat in proportion to about flow^0.9. Warmer water needs more air and more water
for the same load, which costs fan and pump power, until the coils run out and load goes unmet.</p></html>"));
end FanCoils;
