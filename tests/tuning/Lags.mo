model Lags "Two lags in a row, which fail if driven too hard"
  parameter Real gain = 2;
  parameter Real slow = 20;
  parameter Real fast = 4;
  parameter Real limit = 100 "The model fails when its output passes this";
  input Real u(min = 0, max = 1);
  output Real y(start = 0, fixed = true);
  Real x(start = 0, fixed = true);
equation
  slow * der(x) = gain * u - x;
  fast * der(y) = x - y;
  assert(y < limit, "The output passed its limit");
end Lags;
