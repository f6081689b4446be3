within;
package BuildingCosim "Plants for building control. The library stands alone: it needs no other."
end BuildingCosim;
