within BuildingCosim;
package Fluid "Streams of water and air that flow one way, at constant specific heat; temperatures are in kelvin"
  constant Real cp_water(unit = "J/(kg.K)") = 4184 "Specific heat of water";
  constant Real cp_air(unit = "J/(kg.K)") = 1006 "Specific heat of air";
  constant Real rho_water(unit = "kg/m3") = 1000 "Density of water";
  constant Real T_zero(unit = "K") = 273.15 "Zero degrees Celsius";
  constant Real joules_per_kWh = 3.6e6 "Joules in a kilowatt hour";
end Fluid;
