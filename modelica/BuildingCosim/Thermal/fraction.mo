within BuildingCosim.Thermal;
function fraction "A value held within 0 and 1, without events, and in faster code than min and max give"
  input Real value;
  output Real held;
algorithm
  held := noEvent(if value < 0 then 0 elseif value > 1 then 1 else value);
  annotation(Inline = true);
end fraction;
