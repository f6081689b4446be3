within;
package BuildingCosim "Plants for building control. The library stands alone: it needs no other."
  // Every build loads this file, and every class sees what it declares.
  constant Real zero_celsius(unit = "K") = 273.15 "Zero degrees Celsius";
  constant Real joules_per_kWh = 3.6e6 "Joules in a kilowatt hour";
  constant Real cp_water(unit = "J/(kg.K)") = 4184 "Specific heat of water";
  constant Real cp_room_air(unit = "J/(kg.K)") = 1005 "Specific heat of air in rooms and in the air handler";
  constant Real cp_coil_air(unit = "J/(kg.K)") = 1006 "The same property, as the valve's coil and duct round it";
  constant Real water_density(unit = "kg/m3") = 1000 "Density of water";
  constant Real air_density(unit = "kg/m3") = 1.2 "At sea level and 20 degC";
  constant Real indoor_radiation(unit = "W/(m2.K)") = 5.13 "Linearised, for an emissivity of 0.9 at 20 degC";
  constant Real outdoor_radiation(unit = "W/(m2.K)") = 4.6 "The same at 10 degC";

  function clamp "min(max(x, lower), upper), without events and in faster code"
    input Real x;
    input Real lower;
    input Real upper;
    output Real y;
  algorithm
    y := noEvent(if x < lower then min(lower, upper) elseif x > upper then upper else x);
    annotation(Inline = true);
  end clamp;
  annotation(Documentation(info = "<html><p>Thermal and Fluid hold the parts; each other package is a plant. Parameters are
checked by assertions in initial equations, which cost a step nothing.</p></html>"));
end BuildingCosim;
