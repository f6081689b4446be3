model Probe "A first-order plant with known answers"
  parameter Real a = 0 "der(x) = a x + u";
  parameter Real x0 = 0;
  parameter Real settled = 0 "Adds this share of u to the start of x";
  input Real u(start = 0);
  input Real temperature(unit = "K", min = 0, start = 300);
  input Real power(unit = "kW", start = 0);
  output Real x;
  output Real direct = 2 * u;
  output Real kelvin(unit = "K") = temperature;
  output Real watts(unit = "W") = 1000 * power;
  output Real energy(unit = "kW.h", start = 0, fixed = true);
initial equation
  x = x0 + settled * u;
equation
  der(x) = a * x + u;
  der(energy) = power / 3600;
end Probe;
