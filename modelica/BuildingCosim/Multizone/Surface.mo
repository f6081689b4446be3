within BuildingCosim.Multizone;
model Surface "An outer surface of the office, with the film that its U-values include"
  extends Thermal.Exterior(
    final convection = 1 / Constructions.outer_film - outdoor_radiation,
    final radiation = outdoor_radiation, final absorptance = Constructions.absorptance);
end Surface;
