within BuildingCosim;
package Thermal "Heat storage and heat transfer in buildings; temperatures are in kelvin"
  constant Real zero_celsius(unit = "K") = 273.15;
  constant Real air_specific_heat(unit = "J/(kg.K)") = 1005;
  constant Real air_density(unit = "kg/m3") = 1.2 "At sea level and 20 degC";
  constant Real indoor_radiation(unit = "W/(m2.K)") = 5.13 "Linearised, for an emissivity of 0.9 at 20 degC";
  constant Real outdoor_radiation(unit = "W/(m2.K)") = 4.6 "The same at 10 degC";
end Thermal;
