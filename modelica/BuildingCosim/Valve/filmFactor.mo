within BuildingCosim.Valve;
function filmFactor "relative_flow^exponent, levelling off below 1 % of the flow, where still fluid conducts"
  input Real relative_flow;
  input Real exponent;
  output Real factor;
algorithm
  factor := (0.9999 * relative_flow * relative_flow + 1e-4) ^ (exponent / 2);
  annotation(Inline = true);
end filmFactor;
