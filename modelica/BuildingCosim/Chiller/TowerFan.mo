within BuildingCosim.Chiller;
model TowerFan "A tower fan whose speed follows the chiller's load, and falls to zero as the water nears its minimum"
  parameter Real P_nominal(unit = "W") "Power at full speed";
  parameter Real T_minimum(unit = "K") "The fan stops at this water temperature";
  constant Real band(unit = "K") = 3 "It slows down within this much of the minimum";
  input Real load(unit = "1") "Cooling over reference capacity";
  input Real running(unit = "1") "Share of the time that the plant runs";
  input Real T(unit = "K") "Water leaving the tower";
  Real speed(unit = "1") = min(0.3 + 0.7 * load, 1) * clamp((T - T_minimum) / band, 0, 1) "While it runs";
  Real P(unit = "W") = running * P_nominal * speed * speed * speed "Electric power";
initial equation
  assert(P_nominal >= 0, getInstanceName() + ": P_nominal must not be negative");
end TowerFan;
