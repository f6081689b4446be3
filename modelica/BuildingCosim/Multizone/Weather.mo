within BuildingCosim.Multizone;
partial model Weather "The weather signals that a building's fabric responds to"
  input Real outdoor_temperature(unit = "degC", min = -70, max = 60, start = 20) "Outdoor air";
  input Real sky_temperature(unit = "degC", min = -100, max = 60, start = 10) "Black-body temperature of the sky";
  input Real wind_speed(unit = "m/s", min = 0, max = 60, start = 3.5) "Wind speed";
  input Real direct_normal(unit = "W/m2", min = 0, max = 1500, start = 0) "Beam irradiance, facing the sun";
  input Real direct_irradiance[5](each unit = "W/m2", each min = 0, each max = 1500, each start = 0)
    "Beam irradiance on the north, east, south and west walls and the roof";
  input Real diffuse_irradiance[5](each unit = "W/m2", each min = 0, each max = 1500, each start = 0)
    "Irradiance from sky and ground on the north, east, south and west walls and the roof";
protected
  Real outdoor_kelvin(unit = "K") = outdoor_temperature + zero_celsius;
  Real sky_kelvin(unit = "K") = sky_temperature + zero_celsius;
end Weather;
