model Edges "Limits, differences, whole numbers and inner variables"
  type Difference = Real(unit = "K") annotation(absoluteValue = false);
  input Real heating(min = 0, max = 1);
  input Difference offset "Added to the set point";
  input Real supply(unit = "K", min = 278.15, max = 318.15, start = 293.15);
  input Integer mode(start = 1);
  input Boolean enabled;
  parameter Real rating(unit = "W") = 1000;
  output Difference rise = 5;
  output Real setpoint(unit = "degC") = 21 + offset;
  output Real supply_seen(unit = "K") = supply;
  output Integer mode_seen = if enabled then mode else 0;
  output Real heat(unit = "W") = power;
  Real power(unit = "W") = rating * heating;
  Real loss(unit = "W") = 0.5 * power;
  Real level(start = 0, fixed = true);
  Real same_level = level;
equation
  der(level) = heating;
end Edges;
