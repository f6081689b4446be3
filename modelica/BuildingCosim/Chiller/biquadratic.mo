within BuildingCosim.Chiller;
function biquadratic "The EnergyPlus curve of two variables"
  input Real c[6];
  input Real x;
  input Real y;
  output Real z;
algorithm
  z := c[1] + x * (c[2] + c[3] * x + c[6] * y) + y * (c[4] + c[5] * y);
  annotation(Inline = true);
end biquadratic;
